"""How a file was saved changes neither the result nor the place of an error."""

from pathlib import Path

import pytest

import shaderir
from shaderir.core.files import read_text

CLEAN = (Path(__file__).parents[1] / "samples" / "particles.wgsl").read_text("utf-8")
FORMS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "no final newline": str.rstrip,
}


@pytest.mark.parametrize("form", FORMS)
def test_the_result_is_that_of_a_clean_file(form):
    assert shaderir.compile(FORMS[form](CLEAN)).spirv == shaderir.compile(CLEAN).spirv


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("text", "place"), [("const é = b;\n", "1:11"), ("// 𐰓\n/* a\nb */ const 𐰓 = 1 + ;\n", "3:20")]
)
def test_errors_keep_their_line_and_column(form, text, place, tmp_path):
    path = tmp_path / "ядро 核.wgsl"
    path.write_bytes(FORMS[form](text).encode())
    for source in FORMS[form](text), read_text(path):
        with pytest.raises(shaderir.CompileError) as caught:
            shaderir.parse(source, str(path))
        assert str(caught.value).startswith(f"{path}:{place}: error: ")


@pytest.mark.parametrize("text", ["", "\ufeff", " \n", "// Nothing yet.\n"])
def test_an_empty_shader_is_valid_but_has_nothing_to_compile(text):
    assert shaderir.parse(text).functions == []
    with pytest.raises(shaderir.Error, match="empty"):
        shaderir.compile(text)


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "k.wgsl").write_text("// é\n", encoding)
    with pytest.raises(shaderir.Error, match="not UTF-8"):
        read_text(tmp_path / "k.wgsl")


def test_a_folder_is_named(tmp_path):
    with pytest.raises(shaderir.Error, match="it is a folder"):
        read_text(tmp_path)
