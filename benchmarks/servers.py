"""Four servers of 8 calls each against one, and the verdicts when one of the four dies half-way.

python -m benchmarks.servers [--tasks 221] [--latency 0.5] [--workers 0]
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed.measuring import PYTEST, measure
from benchmarks.speed.workload import SimulatedJudge, verdicts_in, write_workload
from tests.support.judge_server import Call, Fault, JudgeServer

SERVERS, SLOTS = 4, 8


def run(
    root: Path, name: str, count: int, options: argparse.Namespace, kill_after: int = 0
) -> tuple[float, int]:
    """The seconds from the first call to the last answer, and the calls that were answered."""
    # With no noise, a verdict does not depend on which server has seen the question before.
    judge, answers = SimulatedJudge(noise=0), []
    with ExitStack() as stack:
        servers = [stack.enter_context(JudgeServer(latency=options.latency)) for _ in range(count)]

        def respond(call: Call) -> bool | Fault:
            answers.append(time.monotonic())
            if len(answers) == kill_after:
                servers[0].own.dead = True
            return judge(call)

        for server in servers:
            server.respond, server.own.slots, server.own.software = respond, SLOTS, "vllm"
        command = [*PYTEST, "-q", f"-n{options.workers}", "--stevo-outputs=outputs"]
        command += ["--stevo-tasks=tasks", "--stevo-judge=openai:model", "--stevo-allow-failures"]
        command += [f"--stevo-run-dir={name}", f"--stevo-concurrency={SLOTS * count}"]
        command += [f"--stevo-server={server.url}/v1" for server in servers]
        whole = measure(command, root, servers[0].environment(), exit_codes=[0]).seconds
    calls = [call for server in servers for call in server.calls]
    judging = max(answers) - min(call.time for call in calls)
    shares = ", ".join(str(len(server.calls)) for server in servers)
    print(f"{name}: {judging:.1f} s of judging, {whole:.1f} s in all; calls by server: {shares}", flush=True)
    return judging, len(answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=221)
    parser.add_argument("--latency", type=float, default=1.0, help="seconds a call")
    parser.add_argument("--workers", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_workload(root, limit=options.tasks)
        alone, calls = run(root, "one", 1, options)
        together, _ = run(root, "four", SERVERS, options)
        run(root, "one-killed", SERVERS, options, kill_after=calls // 2)
        verdicts = [
            verdicts_in(root / name / "output_map/summary.json") for name in ("one", "four", "one-killed")
        ]
    print(f"Four are {alone / together:.2f} times as fast (target: 3.4).")
    print(f"The verdicts are {'the same' if verdicts.count(verdicts[0]) == 3 else 'DIFFERENT'} in all three.")


if __name__ == "__main__":
    main()
