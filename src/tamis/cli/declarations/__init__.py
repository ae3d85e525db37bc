"""The commands and their options, with one module for each group in the help.

A function here is a command, and its docstring is that command's help. It imports its work only
when it runs, so that the help appears quickly.
"""
