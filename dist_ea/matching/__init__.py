"""The match stage: from candidates to accepted links."""
