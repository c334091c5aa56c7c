/* Which names can be given to a function in generated C that C++ may include. */
#include "cli/files/spec_file.h"

#include <ctype.h>
#include <string.h>

/* Each list has a space before and after every word. */

static const char keywords[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return"
    " co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype default"
    " delete do double dynamic_cast else enum explicit export extern false float for friend goto if imaginary"
    " inline int long main mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq "
    "private"
    " protected public register reinterpret_cast requires restrict return short signed sizeof static"
    " static_assert static_cast std struct switch template this thread_local throw true try typedef typeid"
    " typename typeof typeof_unqual union unsigned using virtual void volatile while xor xor_eq ";

static const char macros[] = " EOF HUGE_VAL HUGE_VALF INFINITY NAN NULL assert errno i386 linux offsetof "
                             "stderr stdin stdout unix va_arg"
                             " va_copy va_end va_start blockDim blockIdx gridDim threadIdx warpSize ";

static const char library_functions[] =
    " abort abs access aligned_alloc alloca at_quick_exit atexit atof atoi atol atoll bcmp bcopy brk bsearch"
    " bzero calloc clearerr clock close ctime difftime div dlclose dlerror dlopen dlsym environ execl execle"
    " execlp execv execve execvp exit fclose feof ferror fflush ffs ffsl ffsll fgetc fgetpos fgets fopen fork"
    " fprintf fputc fputs fread free freopen fscanf fseek fsetpos ftell fwrite getc getchar getenv gets "
    "gettext"
    " gmtime imaxabs index isalnum isalpha isascii isblank iscntrl isdigit isgraph islower isprint ispunct"
    " isspace isupper isxdigit kill labs ldiv link llabs lldiv localtime longjmp malloc memchr memcmp memcpy"
    " memmove mempcpy memset mktime mmap mprotect munmap open pause perror pipe poll posix_memalign printf "
    "putc"
    " putchar puts qsort quick_exit raise rand random read realloc remove rename rewind rindex sbrk scanf "
    "select"
    " setbuf setjmp setlocale setvbuf signal sleep snprintf sprintf srand sscanf stat stpcpy stpncpy "
    "strcasecmp"
    " strcat strchr strcmp strcoll strcpy strcspn strdup strerror strftime strlen strncasecmp strncat strncmp"
    " strncpy strndup strnlen strpbrk strrchr strspn strstr strtod strtof strtok strtol strtold strtoll "
    "strtoul"
    " strtoull strxfrm sync system time tmpfile tmpnam toascii tolower toupper ungetc vfork vfprintf vfscanf"
    " vprintf vscanf vsnprintf vsprintf vsscanf wait wcschr wcscmp wcslen write ";

/* Each also exists with the suffixes f and l. */
static const char math_functions[] =
    " acos acosh asin asinh atan atan2 atanh cabs cacos cacosh carg casin casinh catan catanh cbrt ccos ccosh"
    " ceil cexp cimag clog conj copysign cos cosh cpow cproj creal csin csinh csqrt ctan ctanh drem erf erfc "
    "exp"
    " exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod fpclassify frexp gamma hypot ilogb isfinite"
    " isinf isnan isnormal j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf "
    "nan"
    " nearbyint nextafter nexttoward pow pow10 remainder remquo rint round roundeven scalb scalbln scalbn"
    " signbit significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn ";

/* The headers of the standard library declare names with these beginnings and endings. */
static const char type_stems[] =
    " int uint size ssize ptrdiff wchar wint max_align nullptr char8 char16 char32"
    " float double div ldiv lldiv ";
static const char limit_stems[] = " INT UINT SIZE PTRDIFF WCHAR WINT SIG_ATOMIC CHAR SCHAR UCHAR SHRT USHRT"
                                  " LONG ULONG LLONG ULLONG FLT DBL LDBL RAND ";

static bool listed(const char *list, const char *name, size_t length)
{
    for (const char *word = list + 1; *word; word = strchr(word, ' ') + 1)
        if (strncmp(word, name, length) == 0 && word[length] == ' ')
            return true;
    return false;
}

static bool ends_with(const char *name, const char *suffix)
{
    size_t length = strlen(name), suffix_length = strlen(suffix);
    return length > suffix_length && strcmp(name + length - suffix_length, suffix) == 0;
}

static bool has_stem(const char *stems, const char *name)
{
    for (size_t length = 1; name[length]; length++)
        if (listed(stems, name, length))
            return true;
    return false;
}

static bool in_library(const char *name)
{
    size_t length = strlen(name);
    bool typed = ends_with(name, "f") || ends_with(name, "l");
    bool limit = ends_with(name, "_MAX") || ends_with(name, "_MIN") || ends_with(name, "_C") ||
                 ends_with(name, "_WIDTH");
    return listed(macros, name, length) || listed(library_functions, name, length) ||
           listed(math_functions, name, length) || (typed && listed(math_functions, name, length - 1)) ||
           (ends_with(name, "_t") && has_stem(type_stems, name)) || (limit && has_stem(limit_stems, name));
}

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
    if (listed(keywords, name, strlen(name)))
        return "is reserved in C or C++; choose another";
    return in_library(name) ? "would clash with the C library; choose another" : NULL;
}
