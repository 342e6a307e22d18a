import pytest

from smc_localization.base.errors import InputError
from smc_localization.base.parameter_files import (
    format_parameters,
    parse_assignment,
    read_parameters,
)
from smc_localization.base.yaml_files import without_leading_zeros


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "params.yaml").write_bytes(text.encode())
        return read_parameters(str(tmp_path / "params.yaml"), "fastslam")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "seed: 3",
        "\ufeff# mine\r\n\r\nseed: 3  # lucky\r\n",
        "/**:\n  ros__parameters:\n    seed: 3\n    use_sim_time: true",
        "/robot/fastslam:\n  ros__parameters: {seed: 3}\namcl:\n  ros__parameters: {beams: 1}",
        "robot:\n  fastslam:\n    ros__parameters: {seed: 3}",
        "/**:\n  ros__parameters: {seed: 1}\nfastslam:\n  ros__parameters: {seed: 3}",
        "fastslam:\n  ros__parameters: {seed: 3}\n/**:\n  ros__parameters: {seed: 1}",
        "/**:\n  ros__parameters: {seed: 3}\n/**:\n  ros__parameters: {use_sim_time: true}",
        "/**/fastslam:\n  ros__parameters:\n\t\n\t# tabs\n    seed:\t3\t# lucky",
        "a: &own\n  ros__parameters: {seed: 3}\n/*/fastslam:\n  <<: *own",
        "ros__parameters:\n  seed: 3",
        "seed: 3\nuse_sim_time: true",
    ],
)
def test_every_form_of_a_file_gives_the_same_values(read, text):
    assert read(text) == {"seed": 3}


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "/**:\n  ros__parameters:\n"])
def test_an_empty_file_sets_nothing(read, text):
    assert read(text) == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("/**:\n\tros__parameters: {}", "not valid YAML, line 2: indent with spaces"),
        ("seed: [3", "not valid YAML"),
        ("a: 1\nseed: \x00", "not valid YAML, line 2"),
        ("landmarks: !!timestamp 2026-13-01", "not valid YAML: month"),
        ("seed: !!bool 3", "not valid YAML"),
        ("a: &a {b: *a}", "over 200,000 values"),
        pytest.param("[" * 1000, "nested too deeply", id="deep"),
        (
            "/a/fastslam:\n  ros__parameters: {seed: 1}\n/b/**:\n  ros__parameters: {seed: 2}",
            r"several robots \(/a, /b\)",
        ),
        ("seed=3", "no `name: value` lines"),
        ("amcl:\n  ros__parameters: {beams: 1}", "no section for fastslam .* only /amcl"),
        ("/**:\n  ros__parameters: [seed]", "line 2: ros__parameters must be followed by"),
        ("/**:\n  ros_parameters:\n    seed: 3", "line 2: write ros_parameters as ros__parameters"),
        ("/**:\n  ros__params:\n    seed: 3", "line 2: write ros__params as ros__parameters"),
        ("seed: 1\n---\nseed: 2", "several YAML documents"),
        ("/**:\n  ros__parameters:\n  seed: 3", "seed must be indented below ros__parameters"),
        ("/**:\n  ros__parameters:\n    a: 1\nseed: 3", "seed must be indented below ros__param"),
    ],
)
def test_a_damaged_file_gets_one_line_with_the_cause(read, text, cause):
    with pytest.raises(InputError, match=f"params.yaml.*{cause}") as error:
        read(text)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "text", ["---\nseed: 3\n---\n", "seed: 3\n---\n# the end\n", "seed: 3\n..."]
)
def test_marks_around_the_only_document_change_nothing(read, text):
    assert read(text) == {"seed": 3}


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match="lorry is neither a file nor a preset"):
        read_parameters("lorry", "fastslam")


def test_written_parameters_read_back_the_same(read):
    values = {"a": 1e-7, "b": 3, "c": True, "d": "", "e": "no", "f": "1 2 3", "g": "å: #'x'"}
    assert read(format_parameters(values)) == values


@pytest.mark.parametrize(
    ("text", "value"),
    [("a:=3", 3), ("a := 0.5", 0.5), ("a:=true", True), ("a:=", ""), ("a:=x:=y", "x:=y")],
)
def test_assignments(text, value):
    assert parse_assignment(text) == ("a", value)


@pytest.mark.parametrize(("text", "cause"), [("a=3", "NAME:=VALUE"), ("a:='3", "the value of a")])
def test_a_bad_assignment_gets_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_assignment(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("060", 60),
        ("-010", -10),
        ("08", 8),
        ("00", 0),
        ("01.5", 1.5),
        ("0x10", 16),
        ("'060'", "060"),
        ("1:30", "1:30"),
        ("0:30.5", "0:30.5"),
        ("2026-03-01", "2026-03-01"),
        ("=", "="),
    ],
)
def test_a_value_is_neither_octal_nor_in_minutes_nor_a_date(read, text, value):
    for found in read(f"a: {text}")["a"], parse_assignment(f"a:={text}")[1]:
        assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize("text", ["060", "08", "1e3", "y", "N", "nan", "1:30", "2026-03-01"])
def test_text_that_some_reader_takes_for_another_type_is_written_in_quotes(read, text):
    written = format_parameters({"a": text, "b": 60, "c": 0.5, "d": True})
    assert f"a: '{text}'\n    b: 60\n    c: 0.5\n    d: true" in written
    assert read(written)["a"] == text


def test_only_numbers_lose_their_leading_zeros():
    text = "é: 060  # was: 070\nb:\t[-007, 00, 0, 0.05, 100]\nc: 'd: 010'\ne: tag_01\n"
    assert without_leading_zeros(text) == text.replace("060", "60").replace("007, 00", "7, 0")
    assert without_leading_zeros("a: '060") == "a: '060"
