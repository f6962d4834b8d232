"""WGSL out that keeps the text of the source wherever passes have left the code alone, and minified WGSL.

Passes need not say what they changed. The source is compiled again, and a piece of its text is used only
where it would lower to exactly the instructions that the module has now. The rest is written by `wgsl_emit`,
whose writers are extended here.
"""

from shaderir.source_to_source.minify import minify
from shaderir.source_to_source.module import edited_source, opening_comment

__all__ = ["edited_source", "minify", "opening_comment"]
