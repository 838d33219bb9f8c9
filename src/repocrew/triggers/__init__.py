"""Events, and the rules for which agents they start. Pure: no sockets, no clocks."""
