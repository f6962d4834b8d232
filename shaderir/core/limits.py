"""The sizes past which a shader is refused. Each is at or above the minimum that the WGSL spec asks for."""

SOURCE_LENGTH = 4 << 20  # Characters.
# Some limits show only once the whole file is read, so this one bounds how long a refusal can take.
TOKENS = 400_000
TOKEN_LENGTH = 1024  # Characters in a name or a number.

BRACE_DEPTH = 255
# Enclosing if, switch and loop statements, where each `else if` counts as one more. SPIR-V allows 1023,
# and passes add a few levels.
CONTROL_DEPTH = 1000
EXPRESSION_DEPTH = 10_000  # Levels of an expression's tree: a sum of n terms has n.
BRACKET_LEVELS = 10  # How many of those levels a call, an index or a template list counts as.
TYPE_DEPTH = 255
CALL_DEPTH = 1000

ATTRIBUTES = 255  # On one declaration or statement.
STRUCT_MEMBERS = 16_383
PARAMETERS = 255
CASE_SELECTORS = 16_383
CONSTRUCTOR_ELEMENTS = 32_767
CONSTANT_ELEMENTS = 1 << 18  # Scalars, vectors and matrices in one constant that is not all zero.
MODULE_CONSTANT_ELEMENTS = 1 << 21  # In all constant arrays and structs together.
SUBGROUP_MATRIX_SIDE = 1024  # Columns, or rows.
TYPE_SIZE = (1 << 32) - 1  # Bytes.
INVOCATIONS = (1 << 32) - 1  # In a workgroup.
OVERRIDE_ID = 65_535

SPIRV_BYTES = 16 << 20
SPIRV_INSTRUCTIONS = 500_000
SPIRV_ID_BOUND = 4_194_303  # This and the next are SPIR-V's own.
SPIRV_CONTROL_DEPTH = 1023

ERRORS = 50  # Reported in one run.
