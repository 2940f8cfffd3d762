"""Gemini, with an API key or on Vertex AI."""
