"""Tool calls: gathering tools, reviewing calls and running them."""
