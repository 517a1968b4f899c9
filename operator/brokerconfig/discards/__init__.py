"""Holds back a change of retention until the brokers have shown that nobody needs what it would delete."""
