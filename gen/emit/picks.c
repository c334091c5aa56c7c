#include "gen/emit/picks.h"

#include <stdbool.h>

void settle_picks(int *picks, int count, int width)
{
    int first = count;
    int range = width;
    for (int i = count - 1; i >= 0; i--) {
        first = picks[i] >= 0 ? i : first;
        range = picks[i] >= width ? 2 * width : range;
    }
    bool steps = first + 1 < count && picks[first + 1] >= 0;
    int step = steps ? picks[first + 1] - picks[first] : 1;
    int start = first < count ? picks[first] - first * step : 0;

    for (int i = 0; i < count; i++) {
        if (i >= first + 2 && picks[i] < 0)
            step = picks[i - 1] - picks[i - 2];
        int next = i == 0 ? start : picks[i - 1] + step;
        if (picks[i] < 0)
            picks[i] = (next % range + range) % range;
    }
}
