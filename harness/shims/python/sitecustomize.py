"""Python imports this as it starts, since a dry run puts its folder first on PYTHONPATH."""

import importlib
import os
import sys

importlib.import_module("_tightfit")

# The program must find neither this folder nor, in place of its own `sitecustomize`, this module.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
this = sys.modules.pop(__name__)
try:
    importlib.import_module(__name__)
except ImportError as error:
    if error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, this)
