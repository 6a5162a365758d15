"""`glassine generate`, as a user at a shell sees it."""

import json
import os
import pty
import select
import signal
import subprocess

import pytest
from text_models import ANSWER, scripted_folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return scripted_folder(tmp_path_factory.mktemp("scripted"))


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    return scripted_folder(tmp_path_factory.mktemp("endless"), context=10**9)


def generate(*arguments, status=0, **options):
    command = ["glassine", "generate", "--threads", "1", *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert done.returncode == status, done.stderr
    return done


def test_a_reply(folder):
    done = generate(folder, "Hi")
    assert (done.stdout, done.stderr) == (ANSWER + "\n", "")


def test_prompts_from_stdin_and_after_two_dashes(folder):
    assert generate(folder, "--raw", "-", "--max-tokens=2", input="1\na").stdout == "bc\n"
    assert generate(folder, "--raw", "--stop", "a", "--", "--a").stdout == "bc\n"


def test_json(folder):
    document = json.loads(generate(folder, "Hi", "--system", "Be", "--json").stdout)
    assert (document["text"], document["ids"]) == (ANSWER, list(ANSWER.encode()))
    assert (document["prompt_tokens"], document["stop_reason"]) == (11, "stop")
    assert len(document["decode_ms"]) == len(document["ids"])


def test_a_chat_keeps_its_turns(folder):
    output = generate(folder, "--json", input="Hi\n\nHo\n/clear\nHa\n").stdout
    turns = [json.loads(line) for line in output.splitlines()]
    counts = [(turn["prompt_tokens"], turn["reused_tokens"]) for turn in turns]
    assert counts == [(6, 0), (24, 5), (6, 3)]


def test_a_full_context(folder):
    done = generate(folder, "abc", "--raw")
    assert done.stdout == "abc" * 20 + "a\n"
    assert done.stderr == "warning: the text ends here: the context of 64 tokens is full\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a" * 70], "leaves no room"),
        (["Hi", "--top-p", "2"], "top_p must be"),
        (["Hi", "--threads", "many"], "see 'glassine generate --help'"),
        (["Hi", "--probe", "op:Sqtr"], "did you mean 'Sqrt'"),
        ([b"\xff"], "not valid Unicode"),
    ],
)
def test_refusals(folder, arguments, message):
    done = generate(folder, *arguments, status=2)
    assert done.stdout == ""
    assert done.stderr.startswith("error: ")
    assert message in done.stderr


def test_a_missing_tokenizer(tmp_path):
    (scripted_folder(tmp_path) / "tokenizer.json").unlink()
    assert "has no tokenizer.json" in generate(tmp_path, "Hi", status=2).stderr


def test_a_missing_python_or_package(folder, tmp_path):
    no_python = os.environ | {"GLASSINE_PYTHON": str(tmp_path / "python")}
    assert "cannot start" in generate(folder, "Hi", status=2, env=no_python).stderr
    (tmp_path / "glassine.py").touch()
    no_package = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert "Python package" in generate(folder, "Hi", status=2, env=no_package).stderr


def test_python_files_in_the_current_folder_are_not_imported(tmp_path):
    (scripted_folder(tmp_path) / "tokenizers.py").write_text("raise SystemExit(9)")
    assert generate(".", "Hi", cwd=tmp_path).stdout == ANSWER + "\n"


def test_probes_by_token(folder):
    arguments = folder, "ca", "--raw", "--max-tokens=2", "--probe", "tensor:numbers"
    lines = generate(*arguments).stdout.splitlines()
    assert lines[0] == "token 0 (prefill, positions 0 to 1)"
    assert lines[2] == "    min 97  max 99  mean 98  std 1  nan 0  inf 0  zero 0  denormal 0"
    assert "token 1 (decode, position 2)" in lines
    assert lines[-1] == "bc"
    probes = json.loads(generate(*arguments, "--probe-show=values", "--json").stdout)["probes"]
    numbers = [(p["token"], p["phase"], p["values"]) for p in probes if p["tensor"] == "numbers"]
    assert numbers == [(0, "prefill", [99, 97]), (1, "decode", [98])]


def test_check_nan_names_the_token_and_the_node(folder):
    lines = generate(folder, "n", "--raw", "--check-nan", status=1).stdout.splitlines()
    assert lines[:2] == ["o", "token 1 (decode, position 1)"]
    assert lines[2].startswith("check-nan: node 'root' (Sqrt) makes nan at [0, 0, 7]")
    done = generate(folder, "n", "--raw", "--check-nan=all", "--json", status=1)
    first = json.loads(done.stdout)["first"]
    assert (first["token"], first["node"], first["value"]) == (1, "root", "nan")
    assert generate(folder, "Hi", "--check-nan").stdout == f"{ANSWER}\ncheck-nan: no finding\n"


def test_profile_keeps_prefill_and_decode_apart(folder):
    text = generate(folder, "Hi", "--profile").stdout
    rows = {line.split()[0]: line.split()[1] for line in text.splitlines()[2:5]}
    assert (rows["prefill"], rows["decode"]) == ("6", "10")
    assert "Profile of token 0 (prefill, positions 0 to 5)" in text
    assert "Profile of token 10 (decode, position 15)" in text
    profile = json.loads(generate(folder, "Hi", "--profile", "--json").stdout)["profile"]
    assert [(phase, part["token"]) for phase, part in profile.items()] == [
        ("prefill", 0),
        ("decode", 10),
    ]
    assert all(part["kernels"] for part in profile.values())


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGPIPE])
def test_ctrl_c_and_a_closed_pipe_end_quietly(endless, end):
    command = ["glassine", "generate", endless, "a", "--raw", "--threads=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(3) == b"bca"
        if end == signal.SIGINT:
            process.send_signal(end)
            assert process.stdout.read().endswith(b"\n")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", -end)


def test_a_chat_on_a_terminal(endless):
    ours, theirs = pty.openpty()
    command = ["glassine", "generate", endless, "--raw", "--threads=1"]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)

    def expect(*texts):
        seen = b""
        for text in texts:
            while text not in seen:
                assert select.select([ours], [], [], 60)[0], seen[-200:]
                seen += os.read(ours, 4096)
            seen = seen.partition(text)[2]

    try:
        expect(b"Ctrl-D ends", b"> ")
        os.write(ours, b"a\n")
        expect(b"bcabca")
        process.send_signal(signal.SIGINT)
        expect(b"the reply was stopped", b"> ")
        os.write(ours, b"e\n")
        # The model's escape character is shown, and does not reach the terminal.
        expect(rb"\x1b", b"> ")
        os.write(ours, b"\x04")
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
