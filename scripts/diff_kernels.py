"""Lists the kernels whose code differs between a commit and the working tree, and exits with 1 if any does.

Both compile the workloads, the regression cases and seeded random specs. The commit's program and what it
wrote are kept in build-diff/.
"""

import argparse
import difflib
import fnmatch
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KEPT = Path("build-diff")
TARGETS = ["x86-64", "x86-64-v3", "x86-64-v4", "znver4", "aarch64", "cortex-m4f", "cuda"]
REST = "(around the kernels)"

C_KERNEL = r"^(?:static void|extern .*\)) poolc_(\w+)\([^;{}]*\n\{\n(?:.*\n)*?\}\n"
KERNELS = {
    "asm": r"^.*-- Begin function poolc_(\w+)\n(?:.*\n)*?.*-- End function\n",
    "ir": r"^kernel poolc_(\w+)(?:.*\n)*?\}\n",
    "c": C_KERNEL,
    "cuda": C_KERNEL,
}


def run(*command: str | Path, **environment: str) -> str:
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        print(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}", file=sys.stderr)
        sys.exit(2)
    return done.stdout


def build_commit(commit: str) -> Path:
    tree = KEPT / run("git", "rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}").strip()
    program = tree / "build/poolc"
    if not program.exists():
        print(f"Building {commit}", file=sys.stderr)
        tree.mkdir(parents=True, exist_ok=True)
        run("git", "archive", "--output", tree / "source.tar", tree.name)
        run("tar", "-xf", tree / "source.tar", "-C", tree)
        run(tree / "scripts/build", "-Dtests=disabled", BUILD_DIR="build")
    return program


def write_random_specs(program: Path, count: int, seed: int, path: Path) -> None:
    """`poolc test` prints each random spec that fails, and `false` fails them all."""
    command = [str(program), "test", f"--random={count}", f"--seed={seed}", "--backend=exec", "--", "false"]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    path.write_text("[" + ",\n".join(line for line in lines if line.lstrip().startswith("{")) + "]\n")


def compile_specs(program: Path, specs: Path, target: str, form: str) -> str:
    place = ["--cpu", target] if target != "cuda" else ["--arch", "sm_90"] if form == "ir" else []
    with tempfile.TemporaryDirectory() as folder:
        run(program, "compile", specs, "--emit", form, *place, "-o", f"{folder}/k")
        return next(path for path in Path(folder).iterdir() if path.suffix != ".h").read_text()


def compile_once(program: Path, specs: Path, target: str, form: str) -> str:
    kept = program.parent / f"{hashlib.sha256(specs.read_bytes()).hexdigest()[:16]}.{target}.{form}"
    if not kept.exists():
        draft = kept.with_name(f"{kept.name}.draft")
        draft.write_text(compile_specs(program, specs, target, form))
        draft.replace(kept)
    return kept.read_text()


def split_kernels(text: str, form: str) -> dict[str, str]:
    """LLVM numbers labels through the whole file, so one kernel's change would show in all that follow."""
    text = re.sub(r"(\.L[A-Za-z_.]+|BB)\d+", r"\1", text) if form == "asm" else text
    pattern = re.compile(KERNELS[form], re.MULTILINE)
    return {found[1]: found[0] for found in pattern.finditer(text)} | {REST: pattern.sub("", text)}


def compare(old: Path, new: Path, specs: Path, target: str, options: argparse.Namespace) -> list[str]:
    """Returns a report for each kernel, which is empty if it is the same."""
    form = "cuda" if target == "cuda" and options.emit != "ir" else options.emit
    before = split_kernels(compile_once(old, specs, target, form), form)
    after = split_kernels(compile_specs(new, specs, target, form), form)
    reports = []
    for name in fnmatch.filter(before | after, f"*{options.name}"):
        lines = [kernels.get(name, "").splitlines(keepends=True) for kernels in (before, after)]
        report = f"{specs.name}: {target}: {name}\n" if lines[0] != lines[1] else ""
        if report and options.diff:
            report += "".join(difflib.unified_diff(lines[0], lines[1], options.commit, "working tree"))
        if report or name != REST:
            reports.append(report)
    return reports


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/diff-kernels", description=__doc__)
    parser.add_argument("commit", nargs="?", default="HEAD", help="by default HEAD")
    parser.add_argument("--diff", action="store_true", help="also print the differences")
    parser.add_argument("--emit", choices=["asm", "c", "ir"], default="asm", help="the form to compare")
    parser.add_argument("--target", action="append", help=f"a CPU or cuda; by default {', '.join(TARGETS)}")
    parser.add_argument("--name", default="*", metavar="PATTERN", help="only the specs whose names match")
    parser.add_argument("--random", type=int, default=200, metavar="N", help="random specs; 200 by default")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    old = build_commit(options.commit)
    run("scripts/build")
    new = Path(os.environ.get("BUILD_DIR", "build"), "poolc").resolve()
    files = sorted([*Path("specs/workloads").glob("*.json"), *Path("specs/regression").glob("*.json")])
    if options.random:
        files.append(KEPT / "random.json")
        write_random_specs(old, options.random, options.seed, files[-1])

    jobs = [(specs, target) for specs in files for target in options.target or TARGETS]
    reports = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for some in pool.map(lambda job: compare(old, new, job[0], job[1], options), jobs):
            print("".join(some), end="", flush=True)
            reports += some
    changed = sum(map(bool, reports))
    print(f"{changed} of {len(reports)} kernels differ from those of {options.commit}")
    return 1 if changed else 0 if reports else 2


if __name__ == "__main__":
    sys.exit(main())
