/* The LLVM back end of a build without LLVM. */
#include "gen/bundle.h"
#include "gen/emit/machine_code.h"

static enum poolc_status unavailable(struct poolc_error *error)
{
    return error_set(error, POOLC_UNAVAILABLE, NULL,
                     "this poolc was built without LLVM, so it makes no machine code; "
                     "\"poolc compile --emit c\" needs none");
}

enum poolc_status llvm_compile_image(const struct ir_kernel *kernel, const struct target *target,
                                     struct kernel_image *image, struct poolc_error *error)
{
    (void)kernel, (void)target, (void)image;
    return unavailable(error);
}

enum poolc_status llvm_compile_bundle(struct bundle *bundle, enum llvm_format format, struct blob *blob,
                                      struct poolc_error *error)
{
    (void)bundle, (void)format, (void)blob;
    return unavailable(error);
}
