"""The code that runs inside a kernel, which gets a copy of this folder as the package `_agentdesk`.

That may be any Python from 3.8 on, with nothing of agentdesk's installed.
"""
