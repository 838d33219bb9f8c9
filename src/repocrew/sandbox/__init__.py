"""Runs what repositories supply, cut off from the server, and decides what it may reach."""

from repocrew.sandbox.egress import Egress, EgressError, EgressRefused
from repocrew.sandbox.fetching import FetchedPage, fetch_page
from repocrew.sandbox.folders import Folder
from repocrew.sandbox.layout import HOME, WORK
from repocrew.sandbox.limits import Limits
from repocrew.sandbox.process import Process, ProcessResult, SandboxUnavailable
from repocrew.sandbox.sandbox import Sandbox
from repocrew.sandbox.secrets import BoundSecret

__all__ = [
    "HOME",
    "WORK",
    "BoundSecret",
    "Egress",
    "EgressError",
    "EgressRefused",
    "FetchedPage",
    "Folder",
    "Limits",
    "Process",
    "ProcessResult",
    "Sandbox",
    "SandboxUnavailable",
    "fetch_page",
]
