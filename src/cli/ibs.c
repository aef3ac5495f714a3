#include "ibs.h"

#include "cli.h"

#include <string.h>

static int run(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "record") == 0)
        return ibs_record_main(argc - 1, argv + 1);
    if (argc > 1 && strcmp(argv[1], "decode") == 0)
        return ibs_decode_main(argc - 1, argv + 1);
    cli_read_options(argc, argv, true, &(struct cli_option){0});
    cli_usage_error("ibs is followed by record or decode");
}

CLI_COMMAND("ibs", 80, "record and decode the dumps of the AMD IBS Toolkit",
            "usage: stallmap ibs record [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
            "       stallmap ibs decode [OPTION...]\n"
            "\n"
            "These do the jobs of ibs_monitor and ibs_decoder, without a kernel module.\n"
            "\n"
            "record:\n"
            "  -o, --op_file FILE          sample ops into FILE, with the memory maps in FILE.maps\n"
            "  -f, --fetch_file FILE       sample instruction fetches likewise\n"
            "  -r, --op_sample_rate N      dispatched ops between samples (262144)\n"
            "  -s, --fetch_sample_rate N   fetches between samples (65536)\n"
            "  -b, --buffer_size KIB       for each CPU and sampler (1024)\n"
            "  -p, --poll_percent N        how full a buffer gets before it is read (75)\n"
            "  -t, --poll_timeout MS       how long a sample waits at most (1000)\n"
            "  -w, --working_dir DIR       run the program there\n"
            "  -l, --library_map FILE      keep the loader's LD_DEBUG=files,libs log\n"
            "      --dry-run               print the events that would be opened, and stop\n"
            "      --sysroot DIR           read a saved /sys and /proc\n"
            "\n"
            "decode:\n"
            "  -i, --op_in_file FILE       a dump of ops\n"
            "  -o, --op_out_file FILE      its CSV; - is the standard output\n"
            "  -f, --fetch_in_file FILE    a dump of fetches\n"
            "  -g, --fetch_out_file FILE   its CSV\n"
            "      --annotate              add the source line, offset, opcode and instruction\n"
            "      --library_map FILE      for a dump without FILE.maps: the loader's log\n"
            "      --program FILE          likewise: the program, if it is not where the dump says\n"
            "      --record_size BYTES     of an op record: 104, 112 or 120 (found out by default)\n",
            run);
