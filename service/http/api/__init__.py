"""The JSON routes: their requests, their responses, and the OpenAPI schema of both."""
