"""The Python that runs inside the sandbox. It runs tests and reports facts, and gives no verdict.

docs/architecture.md describes the protocol. These files are imported before every fork, so they
import as little as they can: each module loaded here makes every run slower.
"""
