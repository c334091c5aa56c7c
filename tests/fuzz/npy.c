/* Any bytes are read as a small tensor of each type, or refused. */
#include "files/npy.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct problem problem;
    require(problem_from_key("max f32 ncw channels=2 size=3 kernel=1", &problem, NULL) == POOLC_OK);
    for (problem.dtype = POOLC_F32; size > 0 && problem.dtype <= POOLC_I64; problem.dtype++) {
        struct operands operands;
        struct npy_header header;
        struct poolc_error error;
        FILE *stream = fmemopen((void *)data, size, "rb");
        require(stream && operands_create(&operands, &problem, 1, NULL) == POOLC_OK);
        if (npy_read_header(stream, "fuzz", &header, &error) == POOLC_OK)
            npy_read_data(stream, "fuzz", &header, &operands, 0, &error);
        operands_free(&operands);
        fclose(stream);
    }
    return 0;
}
