"""Functions for a `SubprocessChannel` to run. A child process cannot import a test module."""


def echo_messages(channel):
    """Send back each message, and print meanwhile. An exception as a message ends the loop."""
    while True:
        message = channel.receive()
        print("output of a library", flush=True)
        channel.send(message)
