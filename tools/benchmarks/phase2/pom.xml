<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>waybill</groupId>
  <artifactId>phase2-peer</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>com.helger.phase2</groupId>
      <artifactId>phase2-lib</artifactId>
      <version>6.2.2</version>
    </dependency>
  </dependencies>
</project>
