"""From a socket to a route and back: what every request goes through."""
