# Reads the AArch64 assembly of `poolc compile --emit asm`, and lists the kernels whose innermost vector loops
# spill or reload registers. Fails if a kernel has no such loop at all.

function end_kernel(    header, size, spilled) {
    for (header in innermost) {
        if (header in vectors) {
            size += instructions[header]
            spilled += spills[header]
        }
    }
    if (!size)
        print kernel ": no vector loop"
    else if (spilled)
        printf "%s: %d of %d instructions spill or reload\n", kernel, spilled, size
    kernels++
    vectorised += size > 0
    clean += size && !spilled
    kernel = ""
    split("", innermost)
}

/^poolc_aarch64_.*:/ { kernel = substr($1, 15, length($1) - 15) }
/^\.Lfunc_end/ && kernel { end_kernel() }

# LLVM's comments tell which loop each block is in.
/^\.LBB|^\/\/ %bb/ { loop = ""; block = substr($1, 3, length($1) - 3) }
/This (Inner )?Loop Header/ { loop = block }
/This Inner Loop Header/ { innermost[block] = 1 }
match($0, /in Loop: Header=[A-Z0-9_]+/) { loop = substr($0, RSTART + 16, RLENGTH - 16) }

loop && /^\t[a-z]/ { instructions[loop]++ }
loop && /[\t ]v[0-9]+\.[0-9]+[bhsd]/ && !/^\tmovi?\t/ { vectors[loop] = 1 }
loop && /Spill|Reload/ { spills[loop]++ }

END {
    printf "%d of %d kernels loop in vectors, %d of them without spills\n", vectorised, kernels, clean
    exit !kernels || vectorised < kernels
}
