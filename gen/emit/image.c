#include "gen/emit/image.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum { IMAGE_ALIGNMENT = 64, AARCH64_REACH = 1 << 20 };

struct linker {
    const char *object;
    const Elf64_Ehdr *header;
    const Elf64_Shdr *sections;
    size_t *places; /* where each section lies in the image */
    struct kernel_image *image;
    struct poolc_error *error;
};

static enum poolc_status refuse(const struct linker *linker, const char *what, const char *name)
{
    return error_set(linker->error, POOLC_FAILED, NULL, "the kernel cannot be a flat image: it has %s (%s)",
                     what, name);
}

static const void *contents(const struct linker *linker, size_t section)
{
    return linker->object + linker->sections[section].sh_offset;
}

static const char *string_at(const struct linker *linker, size_t section, size_t offset)
{
    return (const char *)contents(linker, section) + offset;
}

static bool is_loaded(const Elf64_Shdr *section)
{
    return (section->sh_flags & SHF_ALLOC) && section->sh_size > 0;
}

static enum poolc_status place_sections(struct linker *linker)
{
    size_t size = 0;
    for (size_t i = 0; i < linker->header->e_shnum; i++) {
        const Elf64_Shdr *section = &linker->sections[i];
        if (!is_loaded(section))
            continue;
        const char *name = string_at(linker, linker->header->e_shstrndx, section->sh_name);
        if (section->sh_flags & SHF_WRITE)
            return refuse(linker, "writable data", name);
        if (section->sh_addralign > IMAGE_ALIGNMENT)
            return refuse(linker, "over-aligned data", name);
        size_t alignment = section->sh_addralign ? section->sh_addralign : 1;
        linker->places[i] = (size + alignment - 1) / alignment * alignment;
        size = linker->places[i] + section->sh_size;
        if (section->sh_flags & SHF_EXECINSTR)
            linker->image->entry = linker->places[i];
    }
    linker->image->size = size;
    return size ? POOLC_OK : refuse(linker, "no code", ".text");
}

/* Writes `distance` into the instruction at `place`. Knows only relocations relative to the instruction. */
static bool patch(int machine, uint32_t type, unsigned char *place, int64_t distance)
{
    uint32_t word = 0;
    memcpy(&word, place, sizeof word);
    uint32_t bits = (uint32_t)distance;
    bool near = machine == EM_AARCH64 && distance >= -AARCH64_REACH && distance < AARCH64_REACH;
    /* AArch64 holds a distance in words in bits 5 to 23, and ADR has its two lowest bits in 29 and 30. */
    uint32_t words = (bits % (2 * AARCH64_REACH) / sizeof word) << 5;
    if (machine == EM_X86_64 && type == R_X86_64_PC32)
        word = bits;
    else if (near && type == R_AARCH64_ADR_PREL_LO21)
        word |= (bits & 3) << 29 | words;
    else if (near && type == R_AARCH64_LD_PREL_LO19)
        word |= words;
    else
        return false;
    memcpy(place, &word, sizeof word);
    return true;
}

static enum poolc_status relocate(const struct linker *linker, size_t index)
{
    const Elf64_Shdr *section = &linker->sections[index];
    const Elf64_Rela *relocations = contents(linker, index);
    const Elf64_Sym *symbols = contents(linker, section->sh_link);
    for (size_t i = 0; i < section->sh_size / sizeof *relocations; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        const char *name = string_at(linker, linker->sections[section->sh_link].sh_link, symbol->st_name);
        if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= linker->header->e_shnum)
            return refuse(linker, "an undefined symbol", name);
        size_t from = linker->places[section->sh_info] + relocations[i].r_offset;
        size_t to = linker->places[symbol->st_shndx] + symbol->st_value;
        if (!patch(linker->header->e_machine, ELF64_R_TYPE(relocations[i].r_info),
                   linker->image->bytes + from, (int64_t)to + relocations[i].r_addend - (int64_t)from))
            return refuse(linker, "an absolute or distant address", name);
    }
    return POOLC_OK;
}

static enum poolc_status fill_image(const struct linker *linker)
{
    linker->image->bytes = calloc(1, linker->image->size);
    if (!linker->image->bytes)
        return error_set(linker->error, POOLC_NO_MEMORY, NULL, "out of memory");
    for (size_t i = 0; i < linker->header->e_shnum; i++)
        if (is_loaded(&linker->sections[i]))
            memcpy(linker->image->bytes + linker->places[i], contents(linker, i),
                   linker->sections[i].sh_size);

    enum poolc_status status = POOLC_OK;
    for (size_t i = 0; i < linker->header->e_shnum && status == POOLC_OK; i++)
        if (linker->sections[i].sh_type == SHT_RELA &&
            is_loaded(&linker->sections[linker->sections[i].sh_info]))
            status = relocate(linker, i);
    return status;
}

enum poolc_status image_link(const struct blob *object, struct kernel_image *image, struct poolc_error *error)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->data;
    struct linker linker = {
        .object = object->data,
        .header = header,
        .sections = (const Elf64_Shdr *)(object->data + header->e_shoff),
        .places = calloc(header->e_shnum, sizeof(size_t)),
        .image = image,
        .error = error,
    };
    image->bytes = NULL;
    if (!linker.places)
        return error_no_memory(error);

    enum poolc_status status = place_sections(&linker);
    if (status == POOLC_OK)
        status = fill_image(&linker);
    free(linker.places);
    if (status != POOLC_OK) {
        free(image->bytes);
        image->bytes = NULL;
    }
    return status;
}
