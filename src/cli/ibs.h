/* The two halves of `stallmap ibs`. argv[0] is "record" or "decode". */
#ifndef CLI_IBS_H
#define CLI_IBS_H

int ibs_record_main(int argc, char **argv);
int ibs_decode_main(int argc, char **argv);

#endif
