#include "sample/formats/spe.h"

#include "base/util.h"

enum { HEADER_PADDING = 0x00, HEADER_END = 0x01, HEADER_TIMESTAMP = 0x71 };
enum { FIELD_IGNORED = -1, FIELD_INVALID = -2 };

static bool is_extended(uint8_t header)
{
    return (header & 0xfc) == 0x20;
}

static size_t payload_size(uint8_t header)
{
    return header < 0x40 ? 0 : (size_t)1 << (header >> 4 & 3);
}

/* With only the first byte of an extended header at hand, this is a lower bound. */
static size_t packet_size(const uint8_t *packet, size_t available)
{
    if (is_extended(packet[0]))
        return 2 + (available > 1 ? payload_size(packet[1]) : 0);
    return 1 + payload_size(packet[0]);
}

static int indexed_field(uint8_t header, unsigned high_index)
{
    int index = (int)(high_index << 3 | (header & 7u));
    if ((header & 0xf8) == 0xb0)
        return index <= SPE_PREVIOUS_TARGET ? index : FIELD_IGNORED;
    if ((header & 0xf8) == 0x98)
        return index < 3 ? SPE_TOTAL_LATENCY + index : FIELD_IGNORED;
    return FIELD_INVALID;
}

static int field_of(uint8_t header)
{
    if (header == HEADER_TIMESTAMP)
        return SPE_TIMESTAMP;
    if ((header & 0xcf) == 0x42)
        return SPE_EVENTS;
    if ((header & 0xcf) == 0x43)
        return SPE_DATA_SOURCE;
    if ((header & 0xfc) == 0x64)
        return SPE_CONTEXT;
    if ((header & 0xfc) == 0x48)
        return header == 0x4b ? FIELD_IGNORED : SPE_OTHER_OPERATION + (header & 3);
    return header <= HEADER_END ? FIELD_IGNORED : indexed_field(header, 0);
}

static void take_packet(struct spe_decoder *decoder, const uint8_t *packet, size_t size)
{
    bool extended = is_extended(packet[0]);
    decoder->offset += size;
    if (extended && packet[1] == HEADER_PADDING) {
        decoder->padding = -decoder->offset & ((UINT64_C(2) << (packet[0] & 15)) - 1);
        return;
    }
    int field = extended ? indexed_field(packet[1], packet[0] & 3u) : field_of(packet[0]);
    if (field >= 0) {
        struct cursor payload = cursor_over(packet + 1 + extended, size - 1 - extended);
        decoder->record.values[field] = cursor_number(&payload, payload.left);
        decoder->record.present |= 1u << field;
    }
    decoder->corrupt |= field == FIELD_INVALID;
    decoder->ended = packet[0] == HEADER_END || packet[0] == HEADER_TIMESTAMP;
}

/* Takes one packet, or keeps a byte of one that is not whole. */
static void advance(struct spe_decoder *decoder, struct cursor *bytes)
{
    if (decoder->padding) {
        uint64_t skipped = MIN(decoder->padding, bytes->left);
        cursor_bytes(bytes, skipped);
        decoder->padding -= skipped;
        decoder->offset += skipped;
        return;
    }
    size_t size = packet_size(bytes->at, bytes->left);
    if (!decoder->packet_size && size <= bytes->left) {
        const uint8_t *packet = bytes->at;
        cursor_bytes(bytes, size);
        take_packet(decoder, packet, size);
        return;
    }
    decoder->packet[decoder->packet_size++] = cursor_u8(bytes);
    if (decoder->packet_size == packet_size(decoder->packet, decoder->packet_size)) {
        take_packet(decoder, decoder->packet, decoder->packet_size);
        decoder->packet_size = 0;
    }
}

const struct spe_record *spe_next(struct spe_decoder *decoder, struct cursor *bytes)
{
    while (bytes->left) {
        if (decoder->ended) {
            decoder->ended = decoder->corrupt = false;
            decoder->record.present = 0;
        }
        advance(decoder, bytes);
        if (decoder->ended && decoder->corrupt)
            decoder->damaged++;
        else if (decoder->ended && decoder->record.present)
            return &decoder->record;
    }
    return NULL;
}
