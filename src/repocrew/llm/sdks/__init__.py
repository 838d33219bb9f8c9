"""The vendors' SDKs, which send the requests and decode the streams. Each is slow to import.

They are given finished JSON and return plain JSON. Their typed methods cost more CPU than all the
rest of a turn, and reject what compatible endpoints really send.
"""
