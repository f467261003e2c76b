"""The records that describe sources and targets, and the means to find the right one.

A record is light to import: its reader, writer and runner load when they are called.
"""
