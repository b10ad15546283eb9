"""How kernels are compiled, and the short vectors that they compute on."""
