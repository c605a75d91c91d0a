# FILE FROM TO BYTES: copies a range of a sparse file into a hole of it. Unlike dd it does not read the holes, which
# would keep a guest paused until its DRBD peer gave it up.
use strict;
use warnings;
use List::Util qw(min);

my ($SEEK_DATA, $CHUNK) = (3, 2**16);
my ($path, $from, $to, $bytes) = @ARGV;
open(my $file, '+<:raw', $path) or die "cannot open $path: $!\n";
for (my $at = $from; ($at = sysseek($file, $at, $SEEK_DATA)) && $at < $from + $bytes;) {
  my $count = sysread($file, my $data, min($CHUNK, $from + $bytes - $at)) or die "read: $!\n";
  sysseek($file, $to + $at - $from, 0) and syswrite($file, $data) == $count or die "write: $!\n";
  $at += $count;
}
