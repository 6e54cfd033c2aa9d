"""Random matrices, a product and a sort in CuPy. usage: arrays.py SIDE [mask]"""

import sys

import cupy

side = int(sys.argv[1])
matrix = cupy.random.rand(side, side, dtype=cupy.float32)
product = matrix @ matrix
print(cupy.sort(product[0]).shape, product.sum())
if sys.argv[2:] == ["mask"]:
    print(product[product > 1].shape)
