// MinHash in two launches: one hashes the shingles, and one finds each permutation's least value.
//
// No thread waits for another or shares memory with it, so the tests can run this file as host C++,
// one thread after another. After a change, run scripts/generate-ptx.py.

#ifdef __CUDACC__
#define UNROLL _Pragma("unroll")
#else
#define UNROLL
#endif

typedef unsigned int u32;
typedef unsigned long long u64;

static __device__ __forceinline__ u64 thread_number() {
    return (u64)blockIdx.x * blockDim.x + threadIdx.x;
}

static __device__ __forceinline__ u32 rotate_left(u32 word, int bits) {
    return word << bits | word >> (32 - bits);
}

// The big-endian word at byte `at` of a message that is followed by its mark and then by zeros.
static __device__ __forceinline__ u32 padded_word(const unsigned char *message, u32 length, u32 at) {
    u32 word = 0;
    UNROLL
    for (u32 byte = 0; byte < 4; byte++) {
        u32 mark = at + byte == length ? 0x80 : 0;
        word = word << 8 | (at + byte < length ? message[at + byte] : mark);
    }
    return word;
}

// SHA-1's compression function. Unrolled, it keeps `words` in registers.
static __device__ __forceinline__ void compress(u32 state[5], u32 words[16]) {
    u32 a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
    UNROLL
    for (int at = 0; at < 80; at++) {
        if (at >= 16) {
            u32 near = words[(at + 13) % 16] ^ words[(at + 8) % 16];
            words[at % 16] = rotate_left(near ^ words[(at + 2) % 16] ^ words[at % 16], 1);
        }
        u32 mixed = at < 20   ? (d ^ (b & (c ^ d))) + 0x5a827999u
                    : at < 40 ? (b ^ c ^ d) + 0x6ed9eba1u
                    : at < 60 ? ((b & c) | (d & (b | c))) + 0x8f1bbcdcu
                              : (b ^ c ^ d) + 0xca62c1d6u;
        u32 sum = rotate_left(a, 5) + mixed + e + words[at % 16];
        e = d, d = c, c = rotate_left(b, 30), b = a, a = sum;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

// A thread for each shingle, whose start and end in `bytes` are a pair in `spans`.
// Its hash is the first four bytes of its SHA-1, read as little-endian.
extern "C" __global__ void hash_shingles(const unsigned char *bytes, const u32 *spans, u32 *hashes,
                                         u64 count) {
    u64 shingle = thread_number();
    if (shingle >= count) return;
    u32 start = spans[2 * shingle], length = spans[2 * shingle + 1] - start;
    u32 state[5] = {0x67452301u, 0xefcdab89u, 0x98badcfeu, 0x10325476u, 0xc3d2e1f0u};
    u32 last = (u32)(((u64)length + 8) / 64);
    for (u32 block = 0; block <= last; block++) {
        u32 words[16];
        UNROLL
        for (u32 word = 0; word < 16; word++)
            words[word] = padded_word(bytes + start, length, 64 * block + 4 * word);
        if (block == last) words[14] = length >> 29, words[15] = length << 3;
        compress(state, words);
    }
    hashes[shingle] =
        (rotate_left(state[0], 8) & 0x00ff00ffu) | (rotate_left(state[0], 24) & 0xff00ff00u);
}

// A thread for each of the `count` numbers in all signatures. Those of a piece are neighbours, so a
// warp reads one hash at a time. Piece `i` owns the hashes from `bounds[i]` to `bounds[i + 1]`, and
// `permutations` holds `width` pairs of `a` and `b`.
extern "C" __global__ void least_values(const u32 *hashes, const u32 *bounds,
                                        const u64 *permutations, u32 *signatures, u64 width,
                                        u64 count) {
    const u64 PRIME = (1ull << 61) - 1;
    u64 number = thread_number();
    if (number >= count) return;
    u64 piece = number / width, permutation = number % width;
    u64 a = permutations[2 * permutation], b = permutations[2 * permutation + 1];
    u32 least = 0xffffffffu;
    for (u32 shingle = bounds[piece], end = bounds[piece + 1]; shingle < end; shingle++) {
        u64 wrapped = hashes[shingle] * a + b;
        u64 folded = (wrapped & PRIME) + (wrapped >> 61);
        u32 value = (u32)(folded >= PRIME ? folded - PRIME : folded);
        least = value < least ? value : least;
    }
    signatures[number] = least;
}
