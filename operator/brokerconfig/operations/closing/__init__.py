"""Drains a replica group by closing it to writes and waiting for its readers, for engines with `Closing`.

planning.py has the order of the phases. The brokers get `GroupDrain.held` as they get any live value.
"""
