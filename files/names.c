/* Which names can be given to a function in generated C that C++ may include. */
#include "files/spec_file.h"
#include "templates/taken_names.h"

#include <ctype.h>
#include <string.h>

static bool is_identifier(const char *name)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    return *name && !isdigit((unsigned char)*name) && name[strspn(name, allowed)] == '\0';
}

const char *name_fault(const char *name)
{
    if (!is_identifier(name))
        return "is not a C identifier; use letters, digits and _, and start with a letter";
    if (strlen(name) >= SPEC_NAME_SIZE)
        return "is longer than the limit of 127 characters";
    if (name[0] == '_')
        return "starts with _, which C reserves";
    if (strncmp(name, "poolc_", 6) == 0 || strncmp(name, "POOLC_", 6) == 0)
        return "starts with poolc_, which generated code uses for itself";
    return c_takes_name(name) ? "is reserved in C or C++, or would clash with the C library; choose another"
                              : NULL;
}
