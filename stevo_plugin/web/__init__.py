"""The HTML report and the review server."""
