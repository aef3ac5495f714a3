#include "base/json_parts.h"
#include "base/sheet.h"
#include "uncore/bandwidth.h"

#include <math.h>

static const char *const kind_names[] = {"channel", "memory", "link"};

static void write_rate(FILE *out, double bytes, double seconds)
{
    if (isnan(bytes) || seconds <= 0)
        fprintf(out, " %12s", "-");
    else
        fprintf(out, " %12.1f", bytes / seconds / 1e6);
}

static void write_text(const struct stallmap_bandwidth *bandwidth, FILE *out)
{
    const struct stallmap_traffic *previous = NULL;
    bool any_estimated = false, any_link = false;
    if (bandwidth->intervals > 1)
        putc('\n', out);
    VEC_EACH (row, &bandwidth->rows) {
        const struct stallmap_traffic *traffic = &row->traffic;
        bool link = traffic->kind == STALLMAP_TRAFFIC_LINK;
        char label[64];
        snprintf(label, sizeof label, "socket %d, %.2f s", traffic->socket, traffic->seconds);
        if (link && !traffic->index)
            fprintf(out, "%-22s %12s %12s %12s\n", "", "received", "sent", "both");
        else if (!previous || previous->socket != traffic->socket)
            fprintf(out, "%-22s %12s %12s %12s  MB/s\n", label, "read", "written", "both");
        snprintf(label, sizeof label, traffic->index < 0 ? "all channels" : "%s %d%s",
                 kind_names[traffic->kind], traffic->index, row->hbm ? " (HBM)" : "");
        fprintf(out, "  %-20s", label);
        write_rate(out, traffic->in_bytes, traffic->seconds);
        write_rate(out, traffic->out_bytes, traffic->seconds);
        write_rate(out, traffic->bytes, traffic->seconds);
        fputs(traffic->estimated ? "  ~\n" : "\n", out);
        any_estimated |= traffic->estimated;
        any_link |= link;
        previous = traffic;
    }
    if (bandwidth->intervals > 1)
        return;
    if (any_estimated)
        fputs("~ is an estimate: the counters took turns.\n", out);
    if (!any_link && previous && previous->socket != bandwidth->rows.items[0].traffic.socket)
        fputs("Socket links are not measured: no counters for them are known on this machine.\n", out);
    if (bandwidth->note)
        fprintf(out, "%s\n", bandwidth->note);
}

static void write_csv(const struct stallmap_bandwidth *bandwidth, FILE *out)
{
    struct sheet sheet = sheet_of_csv(
        out, bandwidth->intervals > 1 ? NULL
                                      : "time,seconds,socket,kind,index,in_bytes,out_bytes,bytes,estimated");
    VEC_EACH (row, &bandwidth->rows) {
        const struct stallmap_traffic *traffic = &row->traffic;
        const double cells[] = {traffic->index < 0 ? NAN : (double)traffic->index, traffic->in_bytes,
                                traffic->out_bytes, traffic->bytes, traffic->estimated};
        sheet_real(&sheet, "%.6f", bandwidth->elapsed);
        sheet_real(&sheet, "%.6f", traffic->seconds);
        sheet_real(&sheet, "%.0f", traffic->socket);
        sheet_text(&sheet, kind_names[traffic->kind]);
        for (size_t i = 0; i < COUNT_OF(cells); i++)
            sheet_real(&sheet, "%.0f", cells[i]);
        sheet_end_row(&sheet);
    }
}

static json_t *json_figures(const struct stallmap_traffic *traffic)
{
    bool link = traffic->kind == STALLMAP_TRAFFIC_LINK;
    return json_pack("{si so so so sb}", "id", traffic->index < 0 ? traffic->socket : traffic->index,
                     link ? "received_bytes" : "read_bytes", json_count(traffic->in_bytes),
                     link ? "sent_bytes" : "write_bytes", json_count(traffic->out_bytes), "bytes",
                     json_count(traffic->bytes), "estimated", traffic->estimated);
}

static json_t *json_socket(const struct stallmap_bandwidth *bandwidth, const struct stallmap_traffic *sum)
{
    json_t *channels = json_array(), *links = json_array();
    VEC_EACH (row, &bandwidth->rows) {
        json_t **list = row->traffic.kind == STALLMAP_TRAFFIC_LINK ? &links : &channels;
        if (row->traffic.socket == sum->socket && row->traffic.index >= 0)
            *list = append(*list, with_key(json_figures(&row->traffic), "pmu", json_text(row->traffic.pmu)));
    }
    return with(json_figures(sum), json_pack("{so so}", "channels", channels, "links", links));
}

static json_t *json_interval(const struct stallmap_bandwidth *bandwidth)
{
    json_t *sockets = json_array();
    VEC_EACH (row, &bandwidth->rows)
        if (row->traffic.index < 0)
            sockets = append(sockets, json_socket(bandwidth, &row->traffic));
    return json_pack("{sf sf so so}", "time", bandwidth->elapsed, "seconds", bandwidth->boxes.seconds,
                     "sockets", sockets, "note", json_text(bandwidth->note));
}

int stallmap_bandwidth_write(const struct stallmap_bandwidth *bandwidth, enum stallmap_format format,
                             FILE *out, struct stallmap_error *error)
{
    USE_C_LOCALE();
    if (format == STALLMAP_FORMAT_JSON)
        return json_write(json_interval(bandwidth), true, out, error);
    if (format > STALLMAP_FORMAT_CSV)
        return fail(error, EINVAL, "bandwidth is written as text, JSON or CSV");
    (format == STALLMAP_FORMAT_CSV ? write_csv : write_text)(bandwidth, out);
    return output_finish(out, error);
}
