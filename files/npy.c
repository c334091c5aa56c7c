#include "files/npy.h"

#include "files/file.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAGIC_SIZE = 6,
    SHAPE_TEXT_SIZE = 21 * NPY_MAX_AXES + 8,
    NATIVE = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<'
};

static const char magic[] = "\x93NUMPY";

/* The header is a Python dictionary. Each take_ function moves `at` past what it reads. */

static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " \t\r\n");
    size_t length = strlen(token);
    if (strncmp(*at, token, length) != 0)
        return false;
    *at += length;
    return true;
}

static bool take_string(const char **at, char *text, size_t size)
{
    if (!take(at, "'") && !take(at, "\""))
        return false;
    size_t length = 0;
    for (char quote = (*at)[-1]; **at != quote; ++*at) {
        if (!isprint((unsigned char)**at) || length + 1 == size)
            return false;
        text[length++] = **at;
    }
    text[length] = '\0';
    ++*at;
    return true;
}

static bool take_shape(const char **at, struct npy_header *header)
{
    if (!take(at, "("))
        return false;
    for (header->axes = 0; !take(at, ")"); take(at, ",")) {
        if (!isdigit((unsigned char)**at) || header->axes == NPY_MAX_AXES)
            return false;
        char *end;
        header->shape[header->axes++] = strtoll(*at, &end, 10);
        *at = end;
        take(at, "L");
    }
    return true;
}

static bool take_member(const char **at, struct npy_header *header)
{
    char key[16];
    if (!take_string(at, key, sizeof key) || !take(at, ":"))
        return false;
    if (strcmp(key, "descr") == 0)
        return take_string(at, header->type, sizeof header->type);
    if (strcmp(key, "shape") == 0)
        return take_shape(at, header);
    header->fortran_order = take(at, "True");
    return strcmp(key, "fortran_order") == 0 && (header->fortran_order || take(at, "False"));
}

static bool parse_header(const char *at, struct npy_header *header)
{
    *header = (struct npy_header){.axes = -1};
    if (!take(&at, "{"))
        return false;
    for (; !take(&at, "}"); take(&at, ","))
        if (!take_member(&at, header))
            return false;
    return header->type[0] && header->axes >= 0;
}

static enum poolc_status refuse(struct poolc_error *error, const char *path, const char *reason)
{
    return error_set(error, POOLC_BAD_ARGUMENT, NULL, "%s: %s", path, reason);
}

enum poolc_status npy_read_header(FILE *stream, const char *path, struct npy_header *header,
                                  struct poolc_error *error)
{
    unsigned char start[MAGIC_SIZE + 2], bytes[4] = {0};
    if (fread(start, sizeof start, 1, stream) != 1 || memcmp(start, magic, MAGIC_SIZE) != 0)
        return refuse(error, path, "is not a .npy file; write one with numpy.save");
    int version = start[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return refuse(error, path, "has an unknown .npy version; versions 1 to 3 can be read");
    if (fread(bytes, version == 1 ? 2 : 4, 1, stream) != 1)
        return refuse(error, path, "is cut off in its header");
    if (bytes[2] || bytes[3])
        return refuse(error, path, "has a header longer than the limit of 65535 bytes");

    char text[NPY_MAX_HEADER + 1];
    size_t length = bytes[0] | bytes[1] << 8;
    if (fread(text, 1, length, stream) != length)
        return refuse(error, path, "is cut off in its header");
    text[length] = '\0';
    return parse_header(text, header)
               ? POOLC_OK
               : refuse(error, path, "has a header that describes no plain array of numbers");
}

static const char *shape_text(const int64_t *shape, int axes, char text[SHAPE_TEXT_SIZE])
{
    int length = snprintf(text, SHAPE_TEXT_SIZE, "(");
    for (int i = 0; i < axes; i++)
        length += snprintf(text + length, SHAPE_TEXT_SIZE - length, "%s%" PRId64, i ? ", " : "", shape[i]);
    snprintf(text + length, SHAPE_TEXT_SIZE - length, ")");
    return text;
}

static const char *type_code(const struct npy_header *header)
{
    return header->type + (strchr("<>|=", header->type[0]) != NULL);
}

static const char *numpy_name(const char *code, const char *unknown)
{
    for (int i = 0; i < DTYPE_COUNT; i++)
        if (i != POOLC_BF16 && strcmp(code, dtypes[i].numpy_code) == 0)
            return dtypes[i].long_name;
    return unknown;
}

static enum poolc_status check_header(const char *path, const struct npy_header *header,
                                      const struct operands *operands, int tensor, struct poolc_error *error)
{
    const struct tensor *wanted = &operands->signature.tensors[tensor];
    const char *code = type_code(header), *needed = dtypes[wanted->dtype].numpy_code;
    bool raw_bf16 = wanted->dtype == POOLC_BF16 && strcmp(code, "V2") == 0; /* as ml_dtypes saves it */
    if (strcmp(code, needed) != 0 && !raw_bf16)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "%s: has the dtype %s, but %s is %s and needs %s",
                         path, numpy_name(code, header->type), wanted->name, dtype_name(wanted->dtype),
                         numpy_name(needed, needed));

    int64_t shape[POOLC_MAX_RANK + 2];
    int axes = tensor_shape(operands->problem, wanted, operands->batch, shape);
    if (axes == header->axes && memcmp(shape, header->shape, axes * sizeof *shape) == 0)
        return POOLC_OK;
    char found_shape[SHAPE_TEXT_SIZE], wanted_shape[SHAPE_TEXT_SIZE];
    return error_set(error, POOLC_BAD_ARGUMENT, NULL, "%s: has the shape %s, but %s needs %s", path,
                     shape_text(header->shape, header->axes, found_shape), wanted->name,
                     shape_text(shape, axes, wanted_shape));
}

/* The first axis moves fastest in the file. */
static bool read_fortran_order(FILE *stream, const struct npy_header *header, const struct array *array)
{
    int size = dtype_size(array->dtype);
    for (int64_t i = 0; i < array->count; i++) {
        int64_t place = 0, rest = i;
        for (int axis = 0; axis < header->axes; axis++) {
            place = place * header->shape[axis] + rest % header->shape[axis];
            rest /= header->shape[axis];
        }
        if (fread((char *)array->data + place * size, size, 1, stream) != 1)
            return false;
    }
    return true;
}

static void swap_bytes(const struct array *array)
{
    int size = dtype_size(array->dtype);
    for (int64_t i = 0; i < array->count; i++) {
        for (char *low = (char *)array->data + i * size, *high = low + size - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

enum poolc_status npy_read_data(FILE *stream, const char *path, const struct npy_header *header,
                                const struct operands *operands, int tensor, struct poolc_error *error)
{
    enum poolc_status status = check_header(path, header, operands, tensor, error);
    if (status != POOLC_OK)
        return status;
    const struct array *array = &operands->arrays[tensor];
    bool whole = header->fortran_order
                     ? read_fortran_order(stream, header, array)
                     : fread(array->data, 1, array_bytes(array), stream) == array_bytes(array);
    if (!whole)
        return refuse(error, path, "is cut off: it holds fewer elements than its shape says");
    if (fgetc(stream) != EOF)
        return refuse(error, path, "goes on after its last element; save one array to a file");
    if (header->type[0] == (NATIVE == '<' ? '>' : '<'))
        swap_bytes(array);
    return POOLC_OK;
}

enum poolc_status npy_load(const char *path, const struct operands *operands, int tensor,
                           struct poolc_error *error)
{
    FILE *stream = file_open(path, error);
    if (!stream)
        return POOLC_BAD_ARGUMENT;
    struct npy_header header = {0};
    enum poolc_status status = npy_read_header(stream, path, &header, error);
    if (status == POOLC_OK)
        status = npy_read_data(stream, path, &header, operands, tensor, error);
    fclose(stream);
    return status;
}

void npy_write(FILE *stream, const struct operands *operands, int tensor)
{
    enum { DATA_OFFSET = 128, HEADER_SIZE = DATA_OFFSET - MAGIC_SIZE - 4 };
    const struct array *array = &operands->arrays[tensor];
    int64_t shape[POOLC_MAX_RANK + 2];
    int axes = tensor_shape(operands->problem, &operands->signature.tensors[tensor], operands->batch, shape);
    char text[SHAPE_TEXT_SIZE];

    fprintf(stream, "%s%c%c%c%c", magic, 1, 0, HEADER_SIZE, 0);
    int length = fprintf(stream, "{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }",
                         dtype_size(array->dtype) == 1 ? '|' : NATIVE, dtypes[array->dtype].numpy_code,
                         shape_text(shape, axes, text));
    fprintf(stream, "%*s", HEADER_SIZE - length, "\n");
    fwrite(array->data, 1, array_bytes(array), stream);
}

static void print_content(FILE *stream, const void *content)
{
    const struct npy_content *npy = content;
    npy_write(stream, npy->operands, npy->tensor);
}

struct output_file npy_output(const char *path, const struct npy_content *content)
{
    static const struct output_kind kind = {"a .npy file", .start = magic, .ending = ".npy"};
    return (struct output_file){path, &kind, print_content, .content = content};
}
