"""The database. Queries are functions of a connection, so they compose in a transaction."""
