"""Durable queues on DBOS, recovery and housekeeping. No other package knows DBOS."""
