"""The sampling design, and the schemes. Each name of `SchemeName` is a file here that holds its `SCHEME`."""
