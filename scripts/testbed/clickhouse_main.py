"""Runs `clickhouse local` out of its shared library: LIBRARY ARGUMENT..."""

import ctypes
import os
import sys

if __name__ == "__main__":
    # Unless it is interactive, it aborts when a peer resets a connection, as a shard does to
    # another when a query fails. A server only logs that.
    os.dup2(os.openpty()[1], 0)
    arguments = [b"clickhouse", b"--interactive", *(argument.encode() for argument in sys.argv[2:])]
    library = ctypes.CDLL(sys.argv[1])
    library.chdb_query_cmdline.restype = ctypes.c_void_p
    library.chdb_result_error.restype = ctypes.c_char_p
    vector = (ctypes.c_char_p * len(arguments))(*arguments)
    result = library.chdb_query_cmdline(len(arguments), vector)
    sys.exit((library.chdb_result_error(ctypes.c_void_p(result)) or b"").decode())
