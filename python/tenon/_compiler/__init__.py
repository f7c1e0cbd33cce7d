"""tenon/compiler.h for Python, through ctypes. `tenon.ir` and `tenon.passes` are its fronts."""
