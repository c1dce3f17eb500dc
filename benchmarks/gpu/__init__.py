"""Tests and measurements for a GPU host, run together by `make gpu-report`."""
