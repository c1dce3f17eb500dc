"""The layers that every request passes through, one for each concern. `stack.py` orders them.

They are plain ASGI around FastAPI, so that rejecting a request costs little under overload. A
layer with no state is a function, which becomes an ASGI app once its first arguments are bound.
"""
