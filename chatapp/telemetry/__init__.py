"""Runs as OpenTelemetry traces, built from stored rows. Only a server with an endpoint imports this."""
