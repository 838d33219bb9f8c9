"""The database. Queries are plain functions of a connection, so that they compose in a transaction."""
