"""waybill schedule import: what it prints, and what a server does with that."""

# mypy: allow-untyped-defs, allow-untyped-calls, no-check-untyped-defs

import getpass
import json
import re
import signal
import subprocess
import tomllib
from pathlib import Path

import pytest
from installation import TIMEOUT_SECONDS, Installation, wait_until
from local_server import PROGRAM

#: Lines 1 to 6 set variables, so the first job is on line 7.
RUNNABLE_CRONTAB = r"""HOME = {home}
SHELL=/bin/bash
  GREETING = "  it's $HOME  "
'QUOTED' = a "b" # c
PASSWORD=hidden-value
LOGNAME=other
@yearly printf '[\%s]' "$GREETING" "$QUOTED" "$PWD" "$PATH" "$LOGNAME" "${{BASH_VERSION:+bash}}" "$SERVER"
@yearly cat; echo end
@yearly cat%first "line"%50\% \n%%last
@yearly echo reason >&2; exit 3
@yearly (until [ -e finish ]; do sleep 0.05; done; echo late > late) >/dev/null 2>&1 &
@yearly head -c 17000000 /dev/zero | tr '\0' x
@yearly cat /proc/$PPID/cmdline /proc/$$/cmdline | tr '\0' ' '
GREETING=changed
HOME={home}/absent
@yearly echo "$GREETING in $PWD"
"""


def run_import(text, *options, path="-"):
    content = text if isinstance(text, bytes) else text.encode()
    result = subprocess.run(
        [PROGRAM, "schedule", "import", path, *options],
        input=content,
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
    )
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def test_json_has_both_parts_and_each_line_that_is_not_converted():
    exit_code, output, _ = run_import("@daily /bin/true\n61 * * * * /bin/true\n", "--json")
    result = json.loads(output)
    assert exit_code == 1
    assert tomllib.loads(result["services"]).keys() == {"services"}
    assert tomllib.loads(result["schedules"]).keys() == {"schedules"}
    assert [entry["line"] for entry in result["diagnostics"] if entry["error"]] == [2]


def import_jobs(text, *options, **keywords):
    """Returns each job's service and schedule, merged."""
    status, output, errors = run_import(text, *options, **keywords)
    assert status == 0, errors
    tables = tomllib.loads(output)
    return [
        tables["services"][name] | schedule | {"name": name} for name, schedule in tables["schedules"].items()
    ]


class ImportedServer(Installation):
    def __init__(self):
        super().__init__()
        self.home = self.directory / "home dir"
        self.home.mkdir()
        self.environment["SERVER"] = "leaked"
        self.crontab = RUNNABLE_CRONTAB.format(home=self.home)
        with (self.directory / "waybill.toml").open("a") as file:
            file.write(run_import(self.crontab, "--only", "services")[1])

    def apply_crontab(self, text):
        path = self.directory / "schedules.toml"
        path.write_text(run_import(text, "--only", "schedules")[1])
        return subprocess.check_output([PROGRAM, "apply", path], env=self.environment, text=True)

    def start_job(self, line_number):
        name = import_jobs(self.crontab)[line_number - 7 if line_number < 14 else -1]["name"]
        return self.call("POST", f"schedules/{name}/run")["last_task"]

    def read_job_log(self, line_number):
        task = self.start_job(line_number)
        self.wait_for_status(task, "DONE")
        return subprocess.check_output([PROGRAM, "logs", task], env=self.environment, text=True)


@pytest.fixture(scope="module")
def server():
    with ImportedServer() as server:
        server.apply_crontab(server.crontab)
        yield server


def test_job_has_the_environment_of_cron(server):
    values = ["  it's $HOME  ", 'a "b" # c', server.home, "/usr/bin:/bin", getpass.getuser(), "bash", ""]
    assert "".join(f"[{value}]" for value in values) in server.read_job_log(7)
    assert "changed in /proc\n" in server.read_job_log(16)


def test_standard_input_is_the_text_after_the_percent_sign(server):
    assert server.read_job_log(8) == "end\n"
    assert server.read_job_log(9) == 'first "line"\n50% \\n\n\nlast\n'


def test_failure_is_not_retried(server):
    task = server.start_job(10)
    server.wait_for_status(task, "FAILED")
    attempts = server.call("GET", f"tasks/{task}/attempts")["attempts"]
    assert len(attempts) == 1 and "status 3" in attempts[0]["message"]


def test_runs_overlap_and_background_processes_finish(server):
    tasks = [server.start_job(11) for _ in range(6)]
    wait_until(lambda: all(server.call("GET", f"tasks/{task}")["status"] == "RUNNING" for task in tasks))
    (server.home / "finish").touch()
    for task in tasks:
        server.wait_for_status(task, "DONE")
    assert (server.home / "late").read_text() == "late\n"


def test_large_output_does_not_end_a_job(server):
    assert "xxx" in server.read_job_log(12)


def test_variables_are_in_no_command_line_or_response(server):
    log = server.read_job_log(13)
    assert "CRON_INPUT" in log and "hidden-value" not in log
    assert "hidden-value" not in str(
        [server.call("GET", path) for path in ("schedules", "services", "tasks")]
    )


def test_job_that_sighup_adds_runs_when_it_is_due(server):
    text = f"HOME={server.home}\nVALUE=due\n* * * * * echo $VALUE > due\n"
    with (server.directory / "waybill.toml").open("a") as file:
        file.write(run_import(text, "--only", "services")[1])
    server.process.send_signal(signal.SIGHUP)
    server.apply_crontab(text)
    wait_until(lambda: (server.home / "due").exists() and (server.home / "due").read_text() == "due\n")


def test_second_import_changes_nothing(server):
    assert {line.split()[0] for line in server.apply_crontab(server.crontab).splitlines()} == {"keep"}


@pytest.mark.parametrize(
    ("times", "after", "expected"),
    [
        # Both day fields must match if one begins with *, and otherwise either.
        ("0 16 */2 * SAT", "2027-01-01T00:00", ["01-09T15:00", "01-23T15:00"]),
        ("0 16 1 * */2", "2027-01-01T00:00", ["04-01T14:00", "05-01T14:00"]),
        ("0 16 1,15 * sat", "2027-01-01T00:00", ["01-01T15:00", "01-02T15:00"]),
        ("*/90 05 * jul 7", "2027-01-01T00:00", ["07-04T03:00", "07-11T03:00"]),
        # In Berlin, 02:00 to 02:59 occurs twice on 31 October, and not on 28 March.
        ("30 1-3 * * *", "2027-10-31T01:45", ["10-31T00:30", "10-31T02:30"]),
        ("30 * * * *", "2027-10-31T01:45", ["10-31T00:30", "10-31T01:30"]),
        ("30 2 * * *", "2027-03-28T00:00", ["03-28T01:00", "03-29T00:30"]),
        ("@weekly", "2027-01-01T00:00", ["01-02T23:00", "01-09T23:00"]),
    ],
)
def test_times_are_those_of_cron(server, times, after, expected):
    [job] = import_jobs(f"CRON_TZ=Europe/Berlin\n{times} true\n")
    request = {"cron": job["cron"], "zone": job["zone"], "after": after, "count": 2}
    assert [time[5:16] for time in server.call("POST", "schedules/preview", request)["next"]] == expected
    assert job["lateness_action"] == "skip"


def test_cron_tz_applies_to_later_lines():
    text = "@daily a\nCRON_TZ=Asia/Tokyo\n@daily b\nCRON_TZ=\n@daily c\n"
    zones = [job["zone"] for job in import_jobs(text, "--zone", "America/Lima")]
    assert zones == ["America/Lima", "Asia/Tokyo", "America/Lima"]


def test_user_column_is_detected(tmp_path):
    text = "17 *\t* * *\troot\tcd / && run-parts /etc/cron.hourly\n@daily no-such-user /bin/report\n"
    first, second = import_jobs(text)
    assert (first["command"][-1], first["environment"]["HOME"]) == (
        "cd / && run-parts /etc/cron.hourly",
        "/root",
    )
    assert (second["command"][-1], second["environment"]["LOGNAME"]) == ("/bin/report", "no-such-user")
    assert "line 1: warning: the command will run as the server's user" in run_import(text)[2]
    assert import_jobs(text, "--user", "ann")[0]["command"][-1].startswith("root\t")

    text = text.splitlines()[1]
    assert "give --system" in run_import(text)[2]
    assert import_jobs(text, "--system")[0]["command"][-1] == "/bin/report"
    path = tmp_path / "cron.d/report"
    path.parent.mkdir()
    path.write_text(text)
    assert import_jobs("", path=path)[0]["command"][-1] == "/bin/report"


def test_program_with_the_name_of_a_user_is_no_user_column():
    [job] = import_jobs("@daily sync /srv\n")
    assert (job["command"][-1], job["environment"]["HOME"]) == ("sync /srv", str(Path.home()))


def test_names_are_unique_and_independent_of_other_lines():
    names = [
        job["name"] for job in import_jobs("@daily cd /a && A=1 ./backup.sh\n" * 2 + "@daily /b/backup x\n")
    ]
    assert re.fullmatch(r"backup-\w{6}", names[0]) and names[1] == f"{names[0]}-2" and len(set(names)) == 3
    assert import_jobs("# A comment\n@hourly /b/backup x \n")[0]["name"] == names[2]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"@reboot a", "systemd"),
        (b"@every 5m a", "unknown macro"),
        (b"61 * * * * a", '"61" as the minute'),
        (b"* * * * *", "five time fields"),
        (b"0 0 * * * * a", "five time fields"),
        (b"0 0 L * * a", "not valid in a crontab"),
        (b"5/15 * * * * a", "not valid in a crontab"),
        (b"0~30 * * * * a", "random"),
        (b"0 0 31 2 * a", "never runs"),
        (b"@daily %input", "empty"),
        (b"export A=1", "neither NAME=VALUE"),
        (b'A="b" c', "quote"),
        (b"@daily echo \xe9", "not UTF-8"),
        (b"# comment\r@daily a", "carriage return"),
        pytest.param(b"@daily " + b"a" * 2**15, "32 KiB", id="long"),
    ],
)
def test_unconvertible_line_is_named_and_the_others_are_printed(line, reason):
    status, output, errors = run_import(b"# \xe9\n@daily a\n" + line + b"\n@daily b\n")
    assert status == 1 and len(tomllib.loads(output)["schedules"]) == 2
    assert re.fullmatch(rf"waybill: standard input, line 3: not converted: .*{reason}.*\n", errors)


@pytest.mark.parametrize("variable", ["CRON_TZ=Mars/Olympus", "HOME=", "SHELL=bash"])
def test_job_with_an_unusable_variable_is_not_converted(variable):
    status, output, errors = run_import(f"@daily a\n{variable}\n@daily b\n")
    assert status == 1 and len(tomllib.loads(output)["schedules"]) == 1 and "line 3: not converted" in errors


def test_differences_from_cron_are_warnings():
    status, _, errors = run_import('MAILTO=""\nMAILTO=ann\nTZ=UTC\nRANDOM_DELAY=5\n-@daily -n echo \\\\\n')
    assert status == 0 and re.findall(r"line (\d): warning", errors) == ["2", "3", "4", "5"]


@pytest.mark.parametrize(
    ("command", "has_warning"),
    [
        ("tar czf backup-$(date +%F).tgz data", True),
        ('echo `date "+%H:%M"`', True),
        (r"tar czf backup-$(date +\%F).tgz data", False),
        (r"mail -s $(date +\%F)%body", False),
        ("mail ann+cron@example.com%body", False),
    ],
)
def test_unescaped_percent_sign_in_a_date_format_is_a_warning(command, has_warning):
    status, _, errors = run_import(f"@daily {command}\n")
    assert (status, "inside a date format" in errors) == (0, has_warning)


def test_line_endings_and_byte_order_mark_change_nothing():
    text = "A=1\n\n\t# comment\n0 1 * * * cat%a\n"
    expected = import_jobs(text)
    assert import_jobs("\ufeff" + text.replace("\n", "\r\n")) == import_jobs(text.rstrip()) == expected


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("@daily a\n".encode("utf-16"), "UTF-16"),
        ("# none\n", "no job"),
        ("@daily a\n" * 5001, "over 5000 jobs"),
    ],
    ids=["utf-16", "empty", "large"],
)
def test_unusable_file_prints_nothing(content, reason):
    status, output, errors = run_import(content)
    assert (status, output) == (1, "") and reason in errors
