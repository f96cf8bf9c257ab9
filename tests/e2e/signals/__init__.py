"""Traces, metrics, remote write, InfluxDB and BigQuery."""
