"""Every model, scheme, interval, test and kind of quantity as a whole job, over the plain linear one."""
