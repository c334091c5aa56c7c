/* Links an object of one function and its constants into a flat image. */
#ifndef POOLC_EMIT_IMAGE_H
#define POOLC_EMIT_IMAGE_H

#include "gen/emit/blob.h"
#include "problem/generator.h"

/* Sets the image's bytes, size and entry from a well-formed ELF object for x86-64 or AArch64. The image
 * runs at any address that is a multiple of 64. Fails on what would break that promise: an undefined symbol,
 * an absolute address or writable data. */
enum poolc_status image_link(const struct blob *object, struct kernel_image *image,
                             struct poolc_error *error);

#endif
