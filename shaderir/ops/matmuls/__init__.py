"""Matrix products: the operators, and the planning that graphs share with them."""

from shaderir.ops.matmuls.operators import addmm, linear, matmul, plan_addmm, plan_linear, plan_matmul
from shaderir.ops.matmuls.planning import plan_product
from shaderir.ops.matmuls.products import MAX_EPILOGUE_OPERANDS, MAX_EPILOGUE_SCALARS, Epilogue, product_shape

__all__ = [
    "MAX_EPILOGUE_OPERANDS",
    "MAX_EPILOGUE_SCALARS",
    "Epilogue",
    "addmm",
    "linear",
    "matmul",
    "plan_addmm",
    "plan_linear",
    "plan_matmul",
    "plan_product",
    "product_shape",
]
