// CLUE, from Rovere et al. 2020 (arXiv 2001.09761). This one source is both OpenCL C and CUDA.
// After a change, run `tools/build-cuda-workloads clue-ptx`.

#ifdef __CUDACC__
#define KERNEL extern "C" __global__
#define FUNCTION static __device__
#define GLOBAL
#define THREAD (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define INCREMENT(counter) atomicAdd(counter, 1)
#else
#define KERNEL __kernel
#define FUNCTION static
#define GLOBAL __global
#define THREAD (int)get_global_id(0)
#define INCREMENT(counter) atomic_inc(counter)
#endif

#define CRITICAL_DISTANCE 8.0f
#define CRITICAL_DENSITY 5.0f
#define OUTLIER_DISTANCE (2.0f * CRITICAL_DISTANCE)

// pipeline.rs sizes the buffers from the same numbers.
#define TILES_PER_SIDE 114
#define TILE_WIDTH 5.0f
#define TILE_DEPTH 64
#define MAX_SEEDS 262144
#define MAX_FOLLOWERS 128

#define NONE (-1)

typedef struct { int count; int items[TILE_DEPTH]; } Tile;
typedef struct { int count; int items[MAX_SEEDS]; } Seeds;
typedef struct { int count; int items[MAX_FOLLOWERS]; } Followers;

typedef struct {
    float x, y, weight;
    float density;
    float squared_gap;  // to `nearest_denser`
    int nearest_denser;
    int cluster;        // the index of its seed, or NONE
    int overflowed;     // a list had no room for this point
} Point;

#define ARGUMENTS                                                                 \
    GLOBAL Tile *tiles, GLOBAL Seeds *seeds, GLOBAL Followers *followers,         \
    GLOBAL Point *points, int count

#define APPEND(list, capacity, i)                    \
    do {                                             \
        int slot = INCREMENT(&(list)->count);        \
        if (slot < (capacity)) (list)->items[slot] = (i); \
        else points[i].overflowed = 1;               \
    } while (0)

// Runs its statement for each point `j` in the tiles that come within `reach` of point `i`.
#define FOR_EACH_NEAR(i, reach, j)                                                                 \
    for (int row = bin(points[i].y - (reach)); row <= bin(points[i].y + (reach)); row++)           \
        for (int t = row * TILES_PER_SIDE + bin(points[i].x - (reach));                            \
             t <= row * TILES_PER_SIDE + bin(points[i].x + (reach)); t++)                          \
            for (int k = 0, j; k < min(tiles[t].count, TILE_DEPTH) && (j = tiles[t].items[k], 1); k++)

FUNCTION int bin(float coordinate) {
    int index = (int)floor(coordinate / TILE_WIDTH) + TILES_PER_SIDE / 2;
    return min(max(index, 0), TILES_PER_SIDE - 1);
}

FUNCTION float squared_distance(GLOBAL const Point *a, GLOBAL const Point *b) {
    float dx = a->x - b->x, dy = a->y - b->y;
    return dx * dx + dy * dy;
}

KERNEL void fill_tiles(ARGUMENTS) {
    int i = THREAD;
    if (i >= count) return;
    APPEND(&tiles[bin(points[i].y) * TILES_PER_SIDE + bin(points[i].x)], TILE_DEPTH, i);
}

KERNEL void local_density(ARGUMENTS) {
    int i = THREAD;
    if (i >= count) return;
    float density = 0.0f;
    FOR_EACH_NEAR(i, CRITICAL_DISTANCE, j) {
        if (squared_distance(&points[i], &points[j]) <= CRITICAL_DISTANCE * CRITICAL_DISTANCE)
            density += (i == j ? 1.0f : 0.5f) * points[j].weight;
    }
    points[i].density = density;
}

KERNEL void nearest_denser(ARGUMENTS) {
    int i = THREAD;
    if (i >= count) return;
    int nearest = NONE;
    float least = OUTLIER_DISTANCE * OUTLIER_DISTANCE;
    FOR_EACH_NEAR(i, OUTLIER_DISTANCE, j) {
        // Ties go to the higher index, so the order within a tile decides nothing.
        bool denser = points[j].density > points[i].density ||
                      (points[j].density == points[i].density && j > i);
        float gap = squared_distance(&points[i], &points[j]);
        if (denser && (gap < least || (gap == least && j > nearest))) {
            nearest = j;
            least = gap;
        }
    }
    points[i].nearest_denser = nearest;
    points[i].squared_gap = least;
}

KERNEL void classify(ARGUMENTS) {
    int i = THREAD;
    if (i >= count) return;
    points[i].cluster = NONE;
    if (points[i].density >= CRITICAL_DENSITY &&
        points[i].squared_gap > CRITICAL_DISTANCE * CRITICAL_DISTANCE)
        APPEND(seeds, MAX_SEEDS, i);
    else if (points[i].nearest_denser != NONE)
        APPEND(&followers[points[i].nearest_denser], MAX_FOLLOWERS, i);
}

// Each seed's thread walks its tree of followers. It empties the lists as it goes and climbs
// back by `nearest_denser`, so it needs no stack.
KERNEL void spread_clusters(ARGUMENTS) {
    if (THREAD >= min(seeds->count, MAX_SEEDS)) return;
    int seed = seeds->items[THREAD], at = seed;
    for (;;) {
        points[at].cluster = seed;
        int left = min(followers[at].count, MAX_FOLLOWERS);
        if (left > 0) {
            followers[at].count = left - 1;
            at = followers[at].items[left - 1];
        } else if (at == seed) {
            return;
        } else {
            at = points[at].nearest_denser;
        }
    }
}
