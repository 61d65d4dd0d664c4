"""`python`: a kernel for each session, in agentdesk's own Python or in another environment."""
