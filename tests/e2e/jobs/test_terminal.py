"""A job at a real terminal, under an interactive shell."""

import pytest
from harness import eventually

pytestmark = pytest.mark.everywhere


@pytest.mark.needs
def test_the_command_has_a_terminal_and_reads_from_it(terminal):
    terminal.type(
        "tranche run -- sh -c 'test -t 0 -a -t 1 -a -t 2 && read x </dev/tty; echo got-$x'\n"
    )
    terminal.expect("the cards are simulated")
    eventually(terminal.is_raw)
    terminal.type("abx\x7fc\r")
    terminal.expect("got-abc\r\n")
    terminal.expect_status(0)


@pytest.mark.needs
def test_ctrl_c(terminal):
    terminal.type("tranche run -- sh -c 'echo $((6*7)); exec sleep 99'\n")
    terminal.expect("42")
    terminal.type("\x03")
    terminal.expect_status(130)


@pytest.mark.needs
def test_ctrl_c_in_a_pipeline(terminal):
    script = 'trap "echo $((6*7)) >&2" INT; sleep 99 & echo $((5*7)); wait'
    terminal.type(f"tranche run -- sh -c '{script}' | cat\n")
    terminal.expect("35")
    terminal.type("\x03")
    terminal.expect("42")


@pytest.mark.parametrize("redirection", ["", "</dev/null"])
@pytest.mark.parametrize("shell", ["eval", "bash -c"])
@pytest.mark.needs("own_server")
def test_ctrl_c_leaves_a_loop(terminal, ada, shell, redirection):
    job = f"tranche run -- perl -le '\\$|=1; print 6*7; sleep 99' {redirection}"
    terminal.type(f'{shell} "for i in 1 2; do {job}; done"\n')
    terminal.expect("42")
    if not redirection:
        eventually(terminal.is_raw)
    terminal.type("\x03")
    terminal.expect_status(130)
    assert len(ada.json("ps", "--all")) == 1


@pytest.mark.needs
def test_ctrl_z_and_fg(terminal):
    terminal.type("tranche run -- sh -c 'read x; echo got-$x'\n")
    eventually(terminal.is_raw)
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.expect_status(148)
    terminal.type("fg\n")
    eventually(terminal.is_raw)
    terminal.type("back\r")
    terminal.expect("got-back")
    terminal.expect_status(0)


@pytest.mark.needs
def test_in_the_background_it_leaves_the_keyboard_alone(terminal):
    terminal.type("tranche run -- sh -c 'echo $((6*7)); read x; echo got-$x' &\n")
    terminal.expect("42")
    assert not terminal.is_raw()
    terminal.type("fg\n")
    eventually(terminal.is_raw)
    terminal.type("late\r")
    terminal.expect("got-late")


@pytest.mark.needs
def test_the_window_size_follows(terminal):
    terminal.type(
        "tranche run -- sh -c 'trap \"stty size; exit\" WINCH; stty size; sleep 99 & wait'\n"
    )
    terminal.expect("24 80")
    terminal.resize(50, 132)
    terminal.expect("50 132")


@pytest.mark.needs("own_server")
def test_a_job_at_a_terminal_is_not_queued_again(admin, terminal):
    admin.out("project", "set", "default", "--quota", "0", "--limit", "2")
    admin.out("project", "create", "owner", "--quota", "2")
    terminal.type("tranche run --no-pause --gpus 2 -- sh -c 'echo $((6*7)); exec sleep 99'\n")
    terminal.expect("42")
    admin.sh("true", "--project", "owner")
    terminal.expect("it was preempted for job-2")
    terminal.expect_status(143)


@pytest.mark.needs
def test_exec_gives_a_shell_whose_ctrl_c_spares_the_job(ada, terminal):
    job = ada.submit("sleep 99")
    terminal.type(f"tranche exec {job}\n")
    eventually(terminal.is_raw)
    terminal.type("sh -c 'echo $TRANCHE_JOB_ID-$((6*7)); exec sleep 99'\r")
    terminal.expect(f"{job}-42")
    terminal.type("\x03")
    terminal.expect(r"\^C")
    terminal.type("exit 3\r")
    terminal.expect_status(3)
    assert ada.state_of(job) == "running"
