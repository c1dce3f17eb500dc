"""The published networks that this project builds on, which have no candidate heads."""
