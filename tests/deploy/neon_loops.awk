# Reads the AArch64 assembly of `poolc compile --emit asm`. Fails unless every kernel has an innermost loop of
# vector code, and none of those loops spills or reloads a register. Scalar loops redo units that held a NaN.

function end_kernel(    header, loops, spilled) {
    for (header in innermost) {
        if (header in vectors) {
            loops++
            spilled += spills[header]
        }
    }
    if (!loops)
        print kernel ": no vector loop"
    else if (spilled)
        print kernel ": " spilled " spills and reloads in its vector loops"
    else
        clean++
    kernels++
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

loop && /[\t ]v[0-9]+\.[0-9]+[bhsd]/ && !/^\tmovi?\t/ { vectors[loop] = 1 }
loop && /Spill|Reload/ { spills[loop]++ }

END {
    print clean + 0 " of " kernels + 0 " kernels loop in vectors without spills"
    exit !kernels || clean < kernels
}
